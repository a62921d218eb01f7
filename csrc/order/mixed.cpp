#include <algorithm>
#include <stdexcept>

#include "base/bytes.h"
#include "order/random.h"
#include "order/sampler.h"
#include "order/schedule.h"

// The run is one endless line of turns, and a source's turns are its passes, end to end. So where
// an epoch starts on that line is all that one epoch hands to the next.
namespace batchmill {
namespace {

constexpr uint64_t kEndless = uint64_t{1} << 52;  // Times are doubles.

struct Member {
  Range rows;
  std::optional<uint64_t> key;

  // Calls visit(the pass's key, positions in it) for these turns.
  template <typename Visit>
  void for_each_pass(Range turns, const Visit& visit) const {
    for (uint64_t at = turns.first, count = 0; at < turns.end(); at += count) {
      count = std::min(turns.end() - at, rows.count - (at % rows.count));
      visit(key ? std::optional(derive(*key, at / rows.count)) : std::nullopt,
            Range{at % rows.count, count});
    }
  }
};

// A source's turns within a window. Without pieces, each of its passes is shuffled as a whole.
struct Share {
  std::vector<WindowPtr> pieces;
  std::vector<uint64_t> bounds;  // The first turn of each, and then the end.
};

// Consecutive turns.
class Stretch final : public Window {
 public:
  Stretch(uint64_t first, std::vector<Range> rows, std::vector<Share> shares,
          std::span<const Member> members, const Schedule& schedule)
      : Window(first, std::move(rows)),
        shares_(std::move(shares)),
        members_(members),
        schedule_(schedule) {}

  void append_rows(Range positions, std::vector<Range>& out) const override {
    Schedule schedule = schedule_;
    schedule.seek(id() + positions.first);
    const std::vector<uint64_t> before = schedule.given(members_.size());
    std::vector<size_t> sources(positions.count);
    for (size_t& source : sources) source = schedule.next().pool;
    const std::vector<uint64_t> after = schedule.given(members_.size());

    std::vector<std::vector<Range>> own(members_.size());
    for (size_t i = 0; i < own.size(); ++i) {
      append_turns(i, {before[i], after[i] - before[i]}, own[i]);
    }
    std::vector<size_t> used(own.size());
    out.reserve(out.size() + sources.size());
    for (const size_t source : sources) {
      Range& next = own[source][used[source]];
      add_rows(out, {next.first++, 1});
      used[source] += --next.count == 0 ? 1 : 0;
    }
  }

 private:
  void append_turns(size_t source, Range turns, std::vector<Range>& out) const {
    const Member& member = members_[source];
    if (const Share& share = shares_[source]; !share.pieces.empty()) {
      for_each_part(share.bounds, {&turns, 1},
                    [&](size_t i, Range own) { share.pieces[i]->append_rows(own, out); });
      return;
    }
    member.for_each_pass(turns, [&](std::optional<uint64_t> key, Range positions) {
      ShuffleWindow({&member.rows, 1}, key).append_rows(positions, out);
    });
  }

  std::vector<Share> shares_;
  std::span<const Member> members_;
  const Schedule& schedule_;
};

// Makes the windows of one epoch. A large source's pass is its blocks in a random order, and each
// window shuffles the stretch of that which falls to it.
class Cutter {
 public:
  Cutter(const Sampling& pass, std::span<const Member> members, const Schedule& schedule)
      : layout_(pass.layout), members_(members), schedule_(schedule), large_(members.size()) {
    if (pass.window_blocks == 0) return;
    constexpr uint64_t kMany = uint64_t{1} << 40;
    const std::vector<uint64_t> turns = turns_before(kMany);
    const auto& all = pass.layout.bounds;
    uint64_t room = pass.window_blocks;
    uint64_t passed = 1;  // The blocks that so many turns go through.
    for (size_t i = 0; i < members.size(); ++i) {
      if (turns[i] == 0) continue;
      const std::span bounds(std::ranges::lower_bound(all, members[i].rows.first),
                             std::ranges::upper_bound(all, members[i].rows.end()));
      const uint64_t blocks = bounds.size() - 1;
      const bool is_large = blocks > pass.window_blocks / (2 * members.size());
      room -= std::min(room - 1, is_large ? 1 : blocks);
      if (!is_large) continue;
      large_[i].bounds = bounds;
      passed += large_[i].in_window = scaled(turns[i], blocks, members[i].rows.count);
    }
    turns_ = std::max<uint64_t>(1, scaled(kMany, room, std::max(passed, room)));
    for (Large& each : large_) each.in_window = 1 + scaled(each.in_window, room, passed);
  }

  // The most in a window.
  uint64_t turns() const { return turns_; }

  WindowPtr cut(Range turns) {
    const std::vector<uint64_t> before = turns_before(turns.first);
    const std::vector<uint64_t> after = turns_before(turns.end());
    std::vector<Range> rows;
    std::vector<Share> shares(members_.size());
    for (size_t i = 0; i < shares.size(); ++i) {
      Large& large = large_[i];
      if (large.bounds.empty()) {
        if (after[i] > before[i]) rows.push_back(members_[i].rows);
        continue;
      }
      shares[i].bounds = {before[i]};
      members_[i].for_each_pass({before[i], after[i] - before[i]}, [&](auto key, Range positions) {
        if (std::exchange(large.key, key) != key) {
          large.pass = std::make_shared<ShuffleWindow>(
              spread_blocks(layout_, large.bounds, large.in_window, derive(*key, 0)), std::nullopt);
        }
        std::vector<Range> own;
        large.pass->append_rows(positions, own);
        rows.insert(rows.end(), own.begin(), own.end());
        shares[i].pieces.push_back(
            std::make_shared<ShuffleWindow>(own, derive(*key, 1 + positions.first)));
        shares[i].bounds.push_back(shares[i].bounds.back() + positions.count);
      });
    }
    return std::make_shared<Stretch>(turns.first, rows, std::move(shares), members_, schedule_);
  }

 private:
  struct Large {
    std::span<const uint64_t> bounds;  // Of its blocks; none if it stays in memory whole.
    uint64_t in_window = 0;            // Blocks.
    std::optional<uint64_t> key;       // Of the latest pass.
    WindowPtr pass;
  };

  std::vector<uint64_t> turns_before(uint64_t turn) const {
    Schedule schedule = schedule_;
    schedule.seek(turn);
    return schedule.given(members_.size());
  }

  const Layout& layout_;
  std::span<const Member> members_;
  const Schedule& schedule_;
  std::vector<Large> large_;
  uint64_t turns_ = kEndless;
};

class Mixed final : public Sampler {
 public:
  Mixed(const std::vector<uint64_t>& bounds, const std::vector<double>& weights, uint64_t size,
        std::optional<uint64_t> seed)
      : Sampler(size) {
    std::vector<Schedule::Entry> entries;
    for (size_t i = 0; i < weights.size(); ++i) {
      // Epochs derive their keys from number 0, and splits from 1.
      const auto key = seed ? std::optional(derive(derive(*seed, 2), i)) : std::nullopt;
      members_.push_back({{bounds[i], bounds[i + 1] - bounds[i]}, key});
      if (weights[i] > 0) entries.push_back({i, 1, weights[i]});
    }
    schedule_ = {Rule::kWeighted, entries, entries.size(), kEndless};
  }

  bool runs_on() const override { return true; }

  // The ranks take the line's windows in turn, so that they move along it together.
  std::vector<Piece> pieces(const Sampling& pass, Rows wanted) const override {
    const Deal& deal = pass.deal;
    if (pass.drawn > kEndless - deal.rows) throw std::invalid_argument("the mix has no such epoch");
    Cutter cutter(pass, members_, schedule_);
    if (pass.window_blocks == 0) return pieces_of(cutter.cut({pass.drawn, deal.rows}), wanted);

    const uint64_t least = deal.full_steps() * deal.batch_size;
    const uint64_t rounds = std::max<uint64_t>(1, ceil_div(least, cutter.turns()));
    const uint64_t each = least / rounds;
    std::vector<uint64_t> bounds;
    bounds.reserve((deal.world_size * rounds) + 1);
    for (uint64_t i = 0; i < deal.world_size * rounds; ++i) {
      bounds.push_back(deal.span(i / rounds).first + (i % rounds * each));
    }
    bounds.push_back(deal.rows);

    std::vector<Piece> pieces;
    for_each_part(bounds, wanted, [&](size_t i, Range positions) {
      const uint64_t rank = i / rounds;
      const uint64_t before = i % rounds * each;
      const uint64_t in_round =
          i % rounds + 1 < rounds ? rank * each : deal.span(rank).first - (rank * before);
      const Range turns{pass.drawn + (before * deal.world_size) + in_round,
                        bounds[i + 1] - bounds[i]};
      const bool is_new = pieces.empty() || pieces.back().window->id() != turns.first;
      pieces.push_back({is_new ? cutter.cut(turns) : pieces.back().window, positions});
    });
    return pieces;
  }

 private:
  std::vector<Member> members_;
  Schedule schedule_;
};

}  // namespace

SamplerPtr mixed(const std::vector<uint64_t>& bounds, const std::vector<double>& weights,
                 uint64_t size, std::optional<uint64_t> seed) {
  return std::make_shared<Mixed>(bounds, weights, size, seed);
}

}  // namespace batchmill
