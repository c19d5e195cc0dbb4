# Start-up cost: a few hundred samples.
"$@" awk 'BEGIN { for (i = 0; i < 2000000; i++) sum += sqrt(i); print sum }'
