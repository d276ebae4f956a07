// Only C's headers are used anywhere, because they compile in a fraction of the time.
#pragma once

struct Numbers {
  long *values;
  int count;
};

// The numbers in `words`, least first. The caller deletes `values`.
Numbers read_numbers(char **words, int count);

long median(const Numbers &numbers);
long spread(const Numbers &numbers);
long sum(const Numbers &numbers);
