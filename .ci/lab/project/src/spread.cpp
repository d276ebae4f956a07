#include "tally.h"

long spread(const Numbers &numbers) {
  long least = numbers.values[0];
  long greatest = numbers.values[numbers.count - 1];
  return greatest - least;
}
