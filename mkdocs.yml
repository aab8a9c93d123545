site_name: Phoenix
site_description: Neural architecture search for Keras
use_directory_urls: false  # so that site/index.html works without a server

theme:
  name: readthedocs
  highlightjs: false  # Pygments highlights instead, so that the pages load nothing from other sites.

extra_css: [style.css]
hooks: [scripts/docs_hooks.py]
watch: [CHANGELOG.md, configs, phoenix, protos]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {returns_multiple_items: false}
            heading_level: 3
            inherited_members: true
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_object_full_path: true
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Introduction: index.md
  - Tutorials:
      - tutorials/table.md
      - tutorials/images.md
      - tutorials/text.md
      - tutorials/audio.md
      - tutorials/time-series.md
  - How to prepare data:
      - data.md
      - inputs.md
      - multiple-inputs.md
      - tasks.md
      - providers.md
  - How to search:
      - searching.md
      - pretrained.md
      - python.md
      - validation.md
      - splits.md
      - scores.md
      - spec.md
      - tables.md
      - images.md
      - cells.md
      - trade-offs.md
      - small-devices.md
      - ensembles.md
      - simulate.md
      - extending.md
      - model-search.md
  - How to use the model:
      - report.md
      - comparing.md
      - explaining.md
      - predicting.md
      - decisions.md
      - deployment.md
      - mlflow.md
  - How to scale up:
      - resources.md
      - clusters.md
  - Reference:
      - commands.md
      - api.md
      - spec-reference.md
      - bundled-specs.md
      - defaults.md
      - blocks.md
      - strategies.md
      - export-format.md
      - runs.md
  - The project:
      - benchmarks.md
      - architecture.md
      - development.md
      - changelog.md
