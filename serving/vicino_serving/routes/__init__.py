"""The routes, by subject. Each is declared once, for both OpenAPI and the dispatcher."""
