site_name: django-continuity
site_description: Turns that commit once, streaming chat and fenced state for long-lived AI agents
strict: true
# So that site/index.html can be read without a server.
use_directory_urls: false

nav:
  - Home: index.md
  - Overview: overview.md # README.md, by way of docs/hooks.py
  - Read first:
      - quickstart.md
      - tutorial.md
      - concepts.md
      - streaming-chat.md
      - workers.md
      - deployment.md
  - Build:
      - recipes.md
      - adapters.md
      - adk.md
      - langgraph.md
      - mobkit.md
      - openai-agents.md
      - pydantic-ai.md
      - client.md
  - Operate:
      - admin.md
      - monitoring.md
      - runbook.md
      - encryption.md
      - scaling.md
  - Look up:
      - inbox.md
      - streams.md
      - python.md
      - http.md
      - commands.md
      - settings.md
      - storage.md
      - reference.md
  - The project:
      - guarantees.md
      - performance.md
      - contributing.md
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
