// Landing pads, cleanups and catches, with values that live across them.
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Account {
  virtual ~Account() = default;
  virtual double withdraw(long cents) = 0;
};

void record(const std::string &line, long count, double sum);

double settle(std::map<std::string, std::unique_ptr<Account>> &accounts,
              const std::vector<std::string> &orders) {
  double sum = 0;
  long failures = 0;
  for (const std::string &order : orders) {
    try {
      std::size_t colon = order.find(':');
      if (colon == std::string::npos)
        throw std::invalid_argument("no amount in " + order);
      sum += accounts.at(order.substr(0, colon))->withdraw(std::stol(order.substr(colon + 1)));
    } catch (const std::out_of_range &) {
      record("unknown: " + order, ++failures, sum);
    } catch (const std::exception &error) {
      record(error.what(), failures += 2, sum);
      if (failures > 10)
        throw;
    }
  }
  return sum;
}

std::vector<std::string> names(const std::map<std::string, std::unique_ptr<Account>> &accounts) {
  std::vector<std::string> all;
  for (const auto &entry : accounts)
    all.push_back(entry.first + "/" + std::to_string(all.size()));
  return all;
}
