"""The bundled tables. README.md credits them."""
