# Loads the project at DQ_PROJECT, or else the demo.
load_from:
  - python_module:
      module_name: dq_assets.definitions
      working_directory: .
