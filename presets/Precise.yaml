# Facts, code and extraction: keeps close to the likeliest words.
temperature: 0.2
top_p: 0.9
