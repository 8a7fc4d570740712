apiVersion: example.com/v1
kind: Queue
metadata:
  name: orders
spec:
  wrokers: 3
  mode: safe
