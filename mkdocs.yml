site_name: varscape
site_dir: results/site
use_directory_urls: false  # so that it opens from a disk
theme: {name: readthedocs, highlightjs: false}  # its highlighter would need the network
extra_css: [site.css]
hooks: [scripts/site_pages.py]
markdown_extensions: [tables, fenced_code]
validation: {anchors: warn, unrecognized_links: warn, omitted_files: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {show_root_heading: true, show_root_full_path: false, show_source: false, heading_level: 2}
nav:
  - Start: index.md
  - Tutorials:
      - tutorials/experiment.md
      - tutorials/policy.md
      - tutorials/live.md
      - tutorials/compare.md
      - tutorials/agent.md
  - Guides:
      - ideas.md
      - experiments.md
      - one-step.md
      - logs.md
      - live.md
      - studies.md
      - papers.md
      - own-agents.md
  - Look up:
      - agents.md
      - environments.md
      - tables.md
      - statistics.md
      - clusters.md
      - formats.md
      - python.md
      - commands.md
      - reference.md
  - Evidence:
      - findings.md
      - departures.md
      - benchmarks.md
  - Working on it:
      - contributing.md
      - architecture.md
