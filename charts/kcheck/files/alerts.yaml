groups:
  - name: kcheck
    rules:
      - alert: WorkloadWouldNotRestart
        expr: max by (workload_namespace, kind, name, rule, predicts) (kcheck_audit_findings{severity="error"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.workload_namespace }}/{{ $labels.name }} would not survive a restart or a new node"
          description: "New pods would show {{ $labels.predicts }} ({{ $labels.rule }}). Run: kcheck audit -n {{ $labels.workload_namespace }}"
      - alert: KcheckAuditFailing
        expr: increase(kcheck_audit_failures_total[10m]) > 0 or absent(kcheck_audit_last_success_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: kcheck cannot finish its audit
          description: Its findings are stale or absent. The log of the audit pod says why.
