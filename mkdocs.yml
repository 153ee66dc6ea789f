site_name: redress_jax
site_dir: dist/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            extensions: [docs/hooks.py:AssignedDocstrings]
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: README.md
  - For researchers:
      - docs/run.md
      - docs/method.md
      - docs/results.md
  - For engineers:
      - docs/api.md
      - docs/reference.md
      - docs/performance.md
  - For analysts:
      - docs/guide.md
      - docs/audit.md
      - docs/layer.md
      - docs/scorecard.md
      - docs/repair.md
      - docs/train.md
      - docs/recommend.md
      - docs/files.md
  - Project:
      - docs/architecture.md
      - docs/contributing.md
      - CHANGELOG.md
