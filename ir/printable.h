// Lets streams and absl::StrCat print a class.
#ifndef ISOTRACE_IR_PRINTABLE_H_
#define ISOTRACE_IR_PRINTABLE_H_

#include <iosfwd>
#include <string>

// Goes inside a class that has ToString(). Both functions are templates, so that a header needs
// neither <ostream> nor Abseil.
#define ISOTRACE_PRINTABLE(Class)                                                            \
  template <typename Sink>                                                                   \
  friend void AbslStringify(Sink& sink, const Class& value) {                                \
    sink.Append(value.ToString());                                                           \
  }                                                                                          \
  template <typename Traits>                                                                 \
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, \
                                                      const Class& value) {                  \
    return out << value.ToString();                                                          \
  }                                                                                          \
  static_assert(true)

#endif  // ISOTRACE_IR_PRINTABLE_H_
