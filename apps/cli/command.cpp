#include "cli/command.hpp"

#include <cstdlib>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/phrases.hpp"
#include "support/base/text.hpp"

namespace ortwise::cli {
namespace {

std::string full_name(const CLI::App* app) {
  return app->get_parent() == nullptr ? app->get_name()
                                      : full_name(app->get_parent()) + ' ' + app->get_name();
}

std::string see_help(const CLI::App* app) { return fmt::format("see '{} --help'", full_name(app)); }

[[noreturn]] void refuse_number(const std::string& name, const std::string& text,
                                const std::string& expected) {
  throw Error(ErrorCode::usage, fmt::format("{} cannot be '{}'", name, text),
              "it takes " + expected, "give such a number");
}

// CLI11 takes the next word for the value even if it is a flag, so that `--output --json` would
// write a file of that name.
void expect_value(const std::string& name, const std::string& text) {
  if (!name.starts_with('-') || !text.starts_with("--")) return;
  throw Error(ErrorCode::usage, name + " needs a value", fmt::format("{} came next", text),
              fmt::format("put the value after {}", name));
}

std::string examples_text(const Command::Examples& examples) {
  return (examples.size() == 1 ? "Example:\n  " : "Examples:\n  ") + join(examples, "\n  ");
}

// From 2.5 on, CLI11 would fill a footer as a paragraph, and so run the examples together.
class HelpWithExamples : public CLI::Formatter {
 public:
  std::string make_footer(const CLI::App* /*app*/) const override { return {}; }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string help = CLI::Formatter::make_help(app, std::move(name), mode);
    help.erase(help.find_last_not_of('\n') + 1);
    return help + "\n\n" + app->get_footer() + '\n';
  }
};

}  // namespace

Command::Command(const std::string& name, const std::string& help, const Examples& examples)
    : root_(std::make_shared<CLI::App>(help, name)), app_(root_.get()) {
  // Otherwise /models/a.onnx would be a flag on Windows.
  app_->allow_windows_style_options(false);
  app_->set_version_flag("--version", name + " " ORTWISE_VERSION);
  app_->formatter(std::make_shared<HelpWithExamples>());
  app_->get_formatter()->column_width(34);
  app_->footer(examples_text(examples));
  app_->add_flag("--json")->group("");
}

Command::Command(CLI::App* app) : app_(app) { app_->add_flag("--json")->description("Print JSON"); }

Command& Command::add(const std::string& name, const std::string& help, const Examples& examples) {
  app_->require_subcommand(0, 1);
  return subcommands_.emplace_back(
      Command(app_->add_subcommand(name, help)->footer(examples_text(examples))));
}

void Command::required(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required()->type_name("");
}

void Command::option(const std::string& name, const std::string& value_name, std::string& value,
                     const std::string& help) {
  app_->add_option(name, value, help)->type_name(value_name)->each([name](const std::string& text) {
    expect_value(name, text);
  });
}

void Command::option(const std::string& name, const std::string& value_name,
                     std::vector<std::string>& values, const std::string& help) {
  // CLI11's own lists would swallow the next positional, and split "[a,b]".
  const auto take = [name, &values](const std::string& text) {
    expect_value(name, text);
    values.push_back(text);
  };
  app_->add_option(name, CLI::callback_t(), help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(take);
}

void Command::number(const std::string& name, std::optional<int>& value, int minimum, int maximum,
                     const std::string& help) {
  const auto take = [=, &value](const std::string& text) {
    expect_value(name, text);
    const auto number = parse_integer(text);
    if (!number || *number < minimum || *number > maximum) {
      refuse_number(name, text, fmt::format("a whole number from {} to {}", minimum, maximum));
    }
    value = static_cast<int>(*number);
  };
  app_->add_option_function<std::string>(name, take, help)->type_name("N");
}

void Command::number(const std::string& name, const std::string& value_name,
                     std::optional<double>& value, double minimum, double maximum,
                     const std::string& help) {
  const auto take = [=, &value](const std::string& text) {
    expect_value(name, text);
    char* end = nullptr;
    value = std::strtod(text.c_str(), &end);
    const bool in_range = *value >= minimum && *value <= maximum;
    if (text.empty() || *end != '\0' || !in_range) {
      refuse_number(
          name, text,
          fmt::format("a number from {} to {}", figure_text(minimum), figure_text(maximum)));
    }
  };
  app_->add_option_function<std::string>(name, take, help)->type_name(value_name);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Command::rest(const std::string& name, std::vector<std::string>& words,
                   const std::string& help) {
  app_->add_option(name, CLI::callback_t(), help)->type_name("");
  rest_ = &words;
  // What is printed is another program's, so the flag does nothing.
  app_->get_option("--json")->group("");
}

// CLI11 would go on reading flags among them.
int Command::take_rest(int argc, char** argv) {
  const auto named = std::ranges::find_if(subcommands_, [&](const Command& command) {
    return argc > 1 && command.rest_ != nullptr && command.app_->get_name() == argv[1];
  });
  if (named == subcommands_.end()) return argc;
  int own = 2;
  const auto is_mark = [&] { return own < argc && argv[own] == std::string_view("--"); };
  while (own < argc && argv[own][0] == '-' && !is_mark()) {
    const CLI::Option* option = named->app_->get_option_no_throw(argv[own]);
    own = std::min(argc, own + (option != nullptr && option->get_items_expected_max() > 0 ? 2 : 1));
  }
  named->rest_->assign(argv + own + (is_mark() ? 1 : 0), argv + argc);
  return own;
}

void Command::suggest(const std::string& name, std::vector<std::string> words) {
  suggestions_[app_->get_option(name)->get_name()] = std::move(words);
}

Outline Command::outline() const {
  Outline outline{app_->get_name(), app_->get_description()};
  for (const CLI::Option* option : app_->get_options()) {
    Argument argument{.name = option->get_name(), .help = option->get_description()};
    if (argument.name.empty()) continue;
    if (option->get_items_expected_max() > 0) argument.value_name = option->get_type_name();
    if (suggestions_.contains(argument.name)) argument.words = suggestions_.at(argument.name);
    (option->get_positional() ? outline.positionals : outline.flags).push_back(argument);
  }
  for (const Command& command : subcommands_) outline.commands.push_back(command.outline());
  return outline;
}

Command& Command::chosen() {
  for (Command& command : subcommands_) {
    if (command.app_->parsed()) return command.chosen();
  }
  return *this;
}

void Command::refuse_extras() {
  const CLI::App* app = chosen().app_;
  const std::string extra = app_->remaining(true).front();
  const std::string word = extra.substr(0, extra.find('='));
  std::vector<std::string> names;
  for (const Command& command : chosen().subcommands_) names.push_back(command.app_->get_name());
  const std::string commands = join(names);
  for (const CLI::Option* option : app->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  const bool lacks_command = app == app_ && (word.ends_with(".onnx") || word.ends_with(".ort"));
  const std::string guess = lacks_command
                                ? fmt::format("did you mean '{} run {}'? ", full_name(app), word)
                                : did_you_mean(word, names);
  throw Error(ErrorCode::usage, fmt::format("'{}' does not take '{}'", full_name(app), word),
              word.starts_with('-') ? "there is no such flag"
              : commands.empty()    ? "it has all its arguments already"
                                    : "the commands are " + commands,
              guess + see_help(app));
}

int Command::run(int argc, char** argv) {
  try {
    app_->parse(take_rest(argc, argv), argv);
  } catch (const CLI::Success& help) {
    return app_->exit(help);
  } catch (const CLI::ParseError& error) {
    if (!app_->remaining(true).empty()) refuse_extras();
    throw Error(ErrorCode::usage, "the command line is not right", error.what(),
                see_help(chosen().app_));
  }
  if (chosen().action_) return chosen().action_();
  std::vector<std::string> names;
  for (const Command& command : chosen().subcommands_) names.push_back(command.app_->get_name());
  throw Error(ErrorCode::usage, "no command was given", "the commands are " + join(names),
              see_help(chosen().app_));
}

}  // namespace ortwise::cli
