"""JSON schemas, regular expressions and grammars: from their source to llguidance's dialect of Lark."""
