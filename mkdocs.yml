# `make docs` copies this file into target/manual, and the pages into target/manual/source. They keep
# their places in the repository there, so that one relative link works both in a clone and on the site.
site_name: egcanon
docs_dir: source
use_directory_urls: false

nav:
  - Start:
      - Overview: README.md
      - docs/install.md
      - docs/equality-saturation.md
      - docs/tutorial.md
      - docs/from-egg.md
      - CHANGELOG.md
  - Guides:
      - Rewriting:
          - docs/egraph.md
          - docs/rules.md
          - docs/rules-files.md
          - docs/saturation-report.md
          - docs/extraction.md
          - docs/explanations.md
          - docs/speed.md
          - docs/rust.md
          - docs/egglog.md
      - Whole e-graphs:
          - docs/concepts.md
          - docs/formats.md
          - docs/exporting.md
          - docs/cuda.md
          - docs/benchmarking.md
      - Models:
          - docs/passes.md
          - docs/passes-onnx.md
          - docs/passes-fx.md
          - docs/passes-tensor.md
          - docs/optimize-fx.md
          - docs/cost.md
          - docs/census.md
  - Reference:
      - docs/api.md
      - docs/api-egglog.md
      - docs/api-passes.md
      - docs/api-onnx.md
      - docs/api-fx.md
      - docs/api-cuda.md
      - docs/api-cost.md
      - docs/api-bench.md
      - docs/api-census.md
      - docs/api-coupling.md
      - docs/cli.md
      - docs/performance.md
  - Internals:
      - docs/architecture.md
      - docs/contributing.md
      - fuzz/README.md

theme:
  font: false # Web fonts would be fetched from another site.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.betterem: { smart_enable: all } # So that 2**30 starts no bold text.
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../python]
          options:
            allow_inspection: false # The stub stands for the native module, so nothing is built.
            filters: ["!^_", "^__version__$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            summary: { classes: true, functions: true }
