site_name: django-continuity
site_description: Fenced leases and compare-and-set snapshots for long-lived AI agents
strict: true
# So that site/index.html can be read without a server.
use_directory_urls: false

nav:
  - Home: index.md
  - Getting started:
      - Overview: overview.md # README.md, by way of docs/hooks.py
      - quickstart.md
      - tutorial.md
      - Changelog: changelog.md # CHANGELOG.md, likewise
  - How-to:
      - client.md
      - waiting.md
      - workers.md
      - adapters.md
      - adk.md
      - langgraph.md
      - mobkit.md
      - openai-agents.md
      - pydantic-ai.md
      - admin.md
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
      - performance.md
      - history.md
      - architecture.md
  - Reference:
      - reference.md
      - python.md
      - inbox.md
      - http.md
      - settings.md
      - commands.md
      - events.md
      - storage.md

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
