name: Captain
user_bio: Commands a small ferry.
