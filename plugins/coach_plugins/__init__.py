"""The built-in plugins that know no protocol and no broker."""
