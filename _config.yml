title: TD(0), checked
author: the td0lib authors
copyright: "2027"
only_build_toc_files: true
execute:
  execute_notebooks: "off" # papermill has run them
  stderr_output: error
bibtex_bibfiles: [book/references.bib]
sphinx:
  config:
    # Jupyter Book's own list, less thebe, whose script fails offline.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinxcontrib.bibtex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - td0lib.publish.math_extension
    # The API reference takes its types from the docstrings, as text and not as links.
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    nitpick_ignore_regex: [["py:(class|exc|obj)", "(?!td0lib\\.).*"]]
    default_role: literal
    toc_object_entries_show_parents: hide
    mathjax_path: mathjax.js
    mathjax3_config:
      svg: { fontCache: none } # a <use> of a cached glyph is slower to lay out than a <path>
    templates_path: [_templates]
    html_extra_path: [_extra] # the notebooks to download
    html_copy_source: false
    html_use_index: false
    html_show_search_summary: false # a page opened from disk may not fetch another
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    myst_dmath_double_inline: true
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_code_prompt_show: code
    nb_code_prompt_hide: hide code
    html_context: { default_mode: auto }
    html_theme_options:
      navbar_persistent: []
      home_page_in_toc: true
      use_download_button: false
      use_fullscreen_button: false
      search_bar_text: Search the book
