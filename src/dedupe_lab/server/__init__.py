"""Review pages and a JSON API over one store. Requests come in and answers go out; the logic is elsewhere."""
