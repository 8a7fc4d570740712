package launch

// Lookup is Getenv for a caller that asks for every variable. Each gets the whole allowance for expanding others.
func (p *Process) Lookup(name string) Value {
	p.lookups = 0
	return p.Getenv(name)
}

// Expand replaces $(NAME) with the container's variables, as the kubelet does in a subPathExpr.
func (p *Process) Expand(text string) Value {
	p.lookups = 0
	return p.expand(text, len(p.Container.Env))
}
