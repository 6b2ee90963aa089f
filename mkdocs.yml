site_name: nf_timexer
site_description: TimeXer, PatchTSTx and Gateformer for NeuralForecast

nav:
  - Home: index.md
  - Guides:
      - guides/first-forecast.md
      - guides/your-own-data.md
      - guides/covariates.md
      - guides/intervals.md
      - guides/backtesting.md
      - guides/totals.md
      - guides/every-day.md
      - guides/explaining.md
      - guides/search.md
      - guides/pretraining.md
      - guides/many-series.md
  - Models:
      - which-model.md
      - models/timexer.md
      - models/patchtstx.md
      - models/gateformer.md
      - how-it-works.md
  - Results: results.md
  - Notebooks: []  # scripts/site_pages.py lists them
  - Reference:
      - API:
          - api/models.md
          - api/auto.md
          - api/neuralforecast.md
          - api/functions.md
          - api/datasets.md
      - Rules and limits:
          - reference/data.md
          - reference/covariates.md
          - reference/forecasts.md
          - reference/regression.md
          - reference/head.md
          - reference/intervals.md
          - reference/totals.md
          - reference/backtests.md
          - reference/updates.md
          - reference/explanations.md
          - reference/training.md
          - reference/search.md
          - reference/saving.md
          - reference/scaling.md
          - reference/moving-over.md
  - Project:
      - changelog.md
      - contributing.md
      - Licence: licence.md
      - The sample data: sample-data.md

theme:
  name: material
  font: false  # the pages load nothing from other hosts
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.integrate
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [scripts/site_pages.py, scripts/site_api_check.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, notebooks]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/site_api.py]
            docstring_style: google
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
