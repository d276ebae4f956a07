#include <stdio.h>
#include <string.h>

#include "tally.h"

struct Command {
  const char *name;
  long (*run)(const Numbers &);
};

static const Command commands[] = {{"median", median}, {"spread", spread}, {"sum", sum}};

int main(int count, char **words) {
  for (const Command &command : commands) {
    if (count < 3 || strcmp(words[1], command.name) != 0)
      continue;
    Numbers numbers = read_numbers(words + 2, count - 2);
    printf("%ld\n", command.run(numbers));
    delete[] numbers.values;
    return 0;
  }
  fputs("usage: tally median|spread|sum NUMBER...\n", stderr);
  return 2;
}
