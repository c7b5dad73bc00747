temperature: 0.6
top_p: 0.95
min_p: 0.07
