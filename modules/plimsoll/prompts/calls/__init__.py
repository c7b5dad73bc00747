"""Function calls: the formats that families write them in, their grammars, and their replay."""
