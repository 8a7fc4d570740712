apiVersion: v1
kind: Service
metadata:
  {{- include "kcheck.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "kcheck.selectorLabels" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: 8080, targetPort: metrics}
