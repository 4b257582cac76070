"""The bundled adapters. Each module has `targets()`, and is named as on the command line."""
