project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default
    css: styles.css
    filters: [offline.lua]
    toc: true
    toc-location: left
    html-math-method: mathml
    code-overflow: wrap
    grid:
      body-width: 1000px
      margin-width: 0px

website:
  title: robustfi
  page-navigation: true
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - quick_start.ipynb
      - guides/which_method.ipynb
      - section: The book
        contents: book/*.ipynb
      - section: Guides
        contents:
          - guides/pipeline.ipynb
          - guides/simulator.ipynb
          - guides/switching.ipynb
      - section: Reference
        contents:
          - reference/api.ipynb
          - reference/functions.md
          - reference/types.md
          - reference/limits.md
          - reference/accuracy.ipynb
          - reference/zhang_tables.ipynb
          - reference/performance.md
      - auto: source
