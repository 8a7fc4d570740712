resources:
- settings.yaml
- web.yaml
