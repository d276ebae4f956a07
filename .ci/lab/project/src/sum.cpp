#include "tally.h"

long sum(const Numbers &numbers) {
  long total = 0;
  for (int index = 0; index < numbers.count; ++index)
    total += numbers.values[index];
  return total;
}
