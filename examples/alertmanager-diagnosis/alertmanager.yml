route:
  receiver: sekisho
  # The policy needs one service for each notification.
  group_by: [alertname, service]
  group_wait: 1s

receivers:
  - name: sekisho
    webhook_configs:
      - url: http://127.0.0.1:8081/hooks/alertmanager
        send_resolved: false
        max_alerts: 20
        http_config:
          authorization:
            # Beside this file. It holds ALERTMANAGER_TOKEN.
            credentials_file: sekisho.token
