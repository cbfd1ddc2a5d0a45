agent_plugins:
  - path: plugins/notes
