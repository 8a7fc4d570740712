package fix

import "slices"

// narrow moves a plan from a long document, such as a List, to the entry that holds all its changes.
func (p *plan) narrow() {
	whole := p.piece
	if !whole.divisible() {
		return
	}
	common := p.changes[0].Path
	for _, change := range p.changes {
		common = common[:sharedSteps(common, change.Path)]
		if change.MoveTo != nil {
			common = common[:min(sharedSteps(common, change.MoveTo), len(change.Path)-1, len(change.MoveTo)-1)]
		}
	}
	section, ok := whole.before.Section(common)
	if !ok {
		return
	}
	part := whole.sections.Get(section.Start, func() *piece {
		parsed := section.Parse(whole.before)
		if parsed == nil {
			return nil
		}
		return &piece{file: whole.file, start: whole.start + section.Start, before: parsed, after: parsed}
	})
	if part == nil {
		return
	}
	p.piece = part
	for i, change := range p.changes {
		p.changes[i].Path = slices.Concat(section.Prefix, change.Path[section.Depth:])
		if change.MoveTo != nil {
			p.changes[i].MoveTo = slices.Concat(section.Prefix, change.MoveTo[section.Depth:])
		}
	}
}
