site_name: batchmill
docs_dir: build/docs
site_dir: build/site
theme:
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, "staging:Examples"]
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
  - recipes.md
  - migrating.md
  - installing.md
  - Data:
      - sources.md
      - storage.md
      - tables.md
      - text.md
      - tfrecord.md
      - hdf5.md
      - science.md
      - images.md
      - audio.md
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
