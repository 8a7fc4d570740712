package rollout

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var noRoomForSurge = &check.Rule{
	Name:     "no-room-for-surge",
	Stage:    check.StageRollout,
	Predicts: rolloutStuck,
	Summary:  "A rolling update needs one extra pod, and no node can take it.",
	Doc: "With up to three replicas, the default `maxUnavailable` of 25% rounds down to 0, so every old pod stays until a new one is ready. " +
		"If host ports, anti-affinity or free capacity leave no node for that pod, the update hangs while the old version keeps running. " +
		"A DaemonSet with `maxSurge` and a host port always hangs.\n\n" +
		"It is an error if this deploy changes the template of running pods. On a first install it is a warning about the next update, " +
		"given only for host ports and anti-affinity, and not where an autoscaler may add a node.",
	Check: func(pass *check.Pass) {
		plan := scheduler.Of(pass.Facts)
		for _, w := range pass.Workloads {
			if surge := plan.Outcomes[w].Surge; surge != nil {
				reportSurge(pass, w, surge)
			} else if w.IsDaemonSet() && scheduler.SurgesFirst(w) {
				if ports := scheduler.HostPorts(w.Pod); len(ports) > 0 {
					field, _ := scheduler.PortField(w, ports[0])
					pass.Report(stuck(pass, w, field, fmt.Sprintf("with maxSurge, the old pod keeps host port %d until the new one is ready", ports[0].Port)))
				}
			}
		}
	},
}

func reportSurge(pass *check.Pass, w *workload.Workload, surge *scheduler.Shortfall) {
	field, obstacle := object.Path("spec.strategy"), "no node has room for it"
	switch miss := surge.Nearest; miss.Reason {
	case scheduler.PortTaken:
		field, _ = scheduler.PortField(w, miss.Port)
		obstacle = fmt.Sprintf("no node has host port %d free for it", miss.Port.Port)
	case scheduler.Repelled:
		field = w.Path.Child(scheduler.AntiAffinityField).Index(miss.Term).Child("topologyKey")
		obstacle = "anti-affinity leaves no node for it"
	default:
	}
	finding := stuck(pass, w, field, fmt.Sprintf("the old pods stay until a new one is ready, and %s (%s)", obstacle, surge.Tally))
	// A cordon or a full node says little about the day of the next update.
	lasting := surge.Nearest.Reason == scheduler.PortTaken || surge.Nearest.Reason >= scheduler.Repelled
	if !finding.Certain() && (surge.Grows || !lasting) {
		return
	}
	if surge.Doubt != "" {
		finding.Doubts |= check.MayBeSupplied
		finding.Message = finding.Message + ", but " + surge.Doubt
	}
	pass.Report(finding)
}
