package fix

import (
	"cmp"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// quickOffer bounds the bytes of documents on which a plain check tries its fixes.
const quickOffer = 1 << 20

// Offer notes in a report what --fix would do, and changes no file. Unless
// thorough, it tries only the first several hundred fixes, and trusts the rest.
func Offer(checked Checked, thorough bool) {
	s := session{workspace: newWorkspace()}
	s.unsaved = checked.Drafts
	s.offer(checked, thorough)
}

func (s *session) offer(checked Checked, thorough bool) {
	r, known := checked.Report, secretsIn(checked.Scopes)
	r.Repairs = map[*check.Finding]report.Repair{}
	round, spent := s.newRound(), 0
	var plans []*plan
	for _, f := range withFixes(r) {
		if thorough || spent < quickOffer {
			p := round.plan(f)
			if plans = append(plans, p); p.piece != nil {
				spent += len(p.piece.before.Text)
			}
		} else {
			p := &plan{finding: f, position: f.Position, left: editable(f.Position)}
			p.grade()
			r.Repairs[f] = p.repair()
		}
	}
	for _, p := range plans {
		edited, err := p.try()
		if p.left = cmp.Or(s.refused[identify(p.finding)], err); p.left != nil {
			r.Repairs[p.finding] = p.repair()
			continue
		}
		f, splices := p.piece.file, p.piece.splices(edited)
		if s.Preview && s.allows(p) {
			p.left = f.patchable(splices, known)
		}
		repair := p.repair()
		if p.left == nil && !f.hasStrays && !f.reveals(splices, false, known) {
			for _, splice := range splices {
				repair.Replacements = append(repair.Replacements, f.replacement(splice))
			}
		}
		r.Repairs[p.finding] = repair
	}
}

func (p *plan) repair() report.Repair {
	if p.left != nil {
		return report.Repair{Unsafe: p.unsafe, Left: p.left.Error()}
	}
	return report.Repair{Unsafe: p.unsafe, Caveat: p.caveat}
}

func withFixes(r *report.Report) (found []*check.Finding) {
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Fix != nil {
			found = append(found, f)
		}
	}
	return found
}
