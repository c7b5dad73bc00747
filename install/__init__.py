"""The set-up program behind start.sh. It runs before anything is installed: standard library only."""
