#include <stdlib.h>

#include "tally.h"

static int compare(const void *left, const void *right) {
  long first = *static_cast<const long *>(left);
  long second = *static_cast<const long *>(right);
  return (first > second) - (first < second);
}

Numbers read_numbers(char **words, int count) {
  long *values = new long[count];
  for (int index = 0; index < count; ++index)
    values[index] = atol(words[index]);
  qsort(values, count, sizeof(long), compare);
  return {values, count};
}
