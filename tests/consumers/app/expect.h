// An assertion for programs that have no test library. It holds in every compilation mode.
#ifndef CONSUMER_EXPECT_H_
#define CONSUMER_EXPECT_H_

#include <cstdlib>
#include <iostream>
#include <source_location>

inline void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << where.file_name() << ":" << where.line() << ": the expectation failed\n";
  std::exit(1);
}

#endif  // CONSUMER_EXPECT_H_
