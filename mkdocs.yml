site_name: batchmill
site_dir: build/site
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
exclude_docs: "*.py"
hooks: [docs/site.py]
markdown_extensions: [admonition, pymdownx.superfences]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - migrating.md
  - installing.md
  - Data:
      - sources.md
      - storage.md
      - tfrecord.md
      - hdf5.md
      - science.md
      - recipes.md
      - images.md
      - arrays.md
      - custom-formats.md
  - Training:
      - loader.md
      - shuffling.md
      - pools.md
      - sampling.md
      - streams.md
      - distributed.md
  - Reference:
      - api.md
      - reference.md
      - command.md
      - benchmarks.md
  - Inside:
      - architecture.md
      - development.md
