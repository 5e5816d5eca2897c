site_name: django-continuity
site_description: Fenced leases and compare-and-set snapshots for long-lived AI agents
strict: true
# So that site/index.html can be read without a server.
use_directory_urls: false

nav:
  - Home: index.md
  - Overview: overview.md # README.md, by way of docs/hooks.py
  - Tutorials:
      - quickstart.md
      - tutorial.md
  - How-to guides:
      - client.md
      - waiting.md
      - workers.md
      - busy-workers.md
      - coordinator.md
      - approval.md
      - timers.md
      - changing-state.md
      - streaming-chat.md
      - adapters.md
      - adk.md
      - langgraph.md
      - mobkit.md
      - openai-agents.md
      - pydantic-ai.md
      - encryption.md
      - deployment.md
      - scaling.md
      - galera.md
      - monitoring.md
      - runbook.md
      - contributing.md
  - Explanation:
      - concepts.md
      - guarantees.md
      - history.md
      - performance.md
      - architecture.md
  - Reference:
      - python.md
      - inbox.md
      - schedules.md
      - streams.md
      - stopping.md
      - http.md
      - admin.md
      - commands.md
      - settings.md
      - events.md
      - storage.md
      - reference.md
      - Changelog: changelog.md # CHANGELOG.md, by way of docs/hooks.py

exclude_docs: |
  /hooks.py
  /requirements.txt
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/hooks.py

theme:
  name: readthedocs
  highlightjs: false # It would come from a CDN. Pygments colours the code instead.

extra_css:
  - site.css

markdown_extensions:
  - codehilite:
      guess_lang: false
      noclasses: true
  - toc:
      permalink: true
