#include "tally.h"

long median(const Numbers &numbers) {
  return numbers.values[numbers.count / 2];
}
