#include "isotrace/tracer/decompositions.h"

#include "isotrace/tracer/define_op.h"

namespace isotrace {

Decompositions::Decompositions(std::initializer_list<std::string_view> composites) {
  for (const std::string_view name : composites)
    Add(name, AsComposite(Op::Named(name)).definition());
}

Decompositions Decompositions::All() {
  return Where([](const Op& /*op*/) { return true; });
}

Decompositions Decompositions::Where(std::function<bool(const Op&)> open) {
  Decompositions table;
  table.open_ = std::move(open);
  return table;
}

Decompositions& Decompositions::Add(std::string_view op, OpFunction replacement) {
  const Op* key = &Op::Named(op);
  std::erase_if(entries_, [&](const auto& entry) { return entry.first == key; });
  entries_.emplace_back(key, std::move(replacement));
  return *this;
}

const OpFunction* Decompositions::Find(const Op& op) const {
  for (const auto& [key, replacement] : entries_) {
    if (key == &op) return &replacement;
  }
  return op.is_composite() && open_ && open_(op) ? &AsComposite(op).definition() : nullptr;
}

}  // namespace isotrace
