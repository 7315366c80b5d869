# Alert rules for Prometheus. Name this file under rule_files, and scrape /metrics as the job "sekisho".
groups:
  - name: sekisho
    rules:
      - alert: SekishoDown
        expr: up{job="sekisho"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A server does not answer. Read its log, and check the scrape's token.

      - alert: SekishoStoreDown
        expr: sekisho_store_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A server cannot reach its store. Check the database.

      # Every server reports the whole store's inbox, hence max.
      - alert: SekishoNeedsOperator
        expr: max by (kind) (sekisho_inbox_items{kind=~"unresolved|approved_then_failed|alerts"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The inbox has a run in doubt, an approved call that failed, or an alert. Open it.

      - alert: SekishoRunsFailing
        expr: >
          sum by (agent) (rate(sekisho_runs_total{status="failed"}[15m]))
            / sum by (agent) (rate(sekisho_runs_total[15m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of an agent's runs fail. The charts give the reasons.

      - alert: SekishoToolFailing
        expr: >
          sum by (tool) (rate(sekisho_tool_outcomes_total{outcome=~"failed|credential_refused|in_doubt"}[15m]))
            / sum by (tool) (rate(sekisho_tool_outcomes_total[15m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of a tool's calls fail. Filter the runs by that tool.

      - alert: SekishoHookRefusing
        expr: sum by (route, code) (increase(sekisho_refusals_total{route=~"hook:.*"}[15m])) > 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A hook keeps refusing deliveries. Read their reasons, then have the sender deliver again.

      - alert: SekishoSpendingHigh
        expr: sum by (agent) (increase(sekisho_cost_usd_total[1h])) > 10
        labels: { severity: warning }
        annotations:
          summary: An agent spent over $10 in an hour. Check its runs, or raise this threshold.
