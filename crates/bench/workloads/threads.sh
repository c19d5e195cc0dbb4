# Hundreds of threads at once.
cc -O2 -g -pthread sort_in_threads.c -o sort_in_threads
"$@" ./sort_in_threads
