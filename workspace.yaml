load_from:
  - python_module:
      module_name: tahqiq_dagster.definitions
