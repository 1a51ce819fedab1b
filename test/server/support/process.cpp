#include "support/process.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace strata::test {
namespace {

struct Account {
    uid_t user;
    gid_t group;
};

Account server_account() {
    if (geteuid() != 0) {
        return {geteuid(), getegid()};
    }
    static const Account nobody = [] {
        const passwd* entry = getpwnam("nobody");
        if (entry == nullptr) {
            throw std::runtime_error("there is no user \"nobody\" to run the server as");
        }
        return Account{entry->pw_uid, entry->pw_gid};
    }();
    return nobody;
}

template <typename Number>
Number checked(Number result, const std::string& action) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), "could not " + action);
    }
    return result;
}

int anonymous_file(const std::string& text = "") {
    const int file = checked(memfd_create("process", MFD_CLOEXEC), "create a file");
    checked(pwrite(file, text.data(), text.size(), 0), "write a file");
    return file;
}

int open_log(const std::string& path) {
    return checked(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644),
                   "open " + path);
}

bool become(const Account& account) {
    return account.user == geteuid() ||
           (setgroups(0, nullptr) == 0 && setgid(account.group) == 0 && setuid(account.user) == 0);
}

} // namespace

Process::Process(const Command& command, const ProcessOptions& options)
    : program_(command.at(0)),
      output_(options.log.empty() ? anonymous_file() : open_log(options.log)) {
    // Tests may have threads, so everything that allocates comes before the fork.
    std::vector<char*> arguments;
    for (const std::string& argument : command) {
        arguments.push_back(const_cast<char*>(argument.c_str()));
    }
    arguments.push_back(nullptr);
    const Account account = server_account();
    const int input = anonymous_file(options.input);

    pid_ = checked(fork(), "start " + program_);
    if (pid_ == 0) {
        // A change of user clears the death signal, so that is set afterwards. A shell makes
        // its background jobs ignore SIGQUIT.
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output_, STDOUT_FILENO) >= 0 &&
            dup2(output_, STDERR_FILENO) >= 0 && (!options.as_server_user || become(account)) &&
            (options.directory.empty() || chdir(options.directory.c_str()) == 0) &&
            std::signal(SIGQUIT, SIG_DFL) != SIG_ERR && prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0) {
            execvp(arguments[0], arguments.data());
        }
        std::perror(arguments[0]);
        _exit(127);
    }
    close(input);
}

Process::~Process() {
    signal(SIGQUIT);
    wait();
    close(output_);
}

void Process::reap(int flags) {
    int status = 0;
    if (status_ < 0 && TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) == pid_) {
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

bool Process::running() {
    reap(WNOHANG);
    return status_ < 0;
}

void Process::signal(int number) {
    if (running()) {
        kill(pid_, number);
    }
}

int Process::wait() {
    reap(0);
    return status_;
}

std::string Process::finish() {
    if (wait() != 0) {
        throw std::runtime_error(program_ + " exited with status " + std::to_string(status_) +
                                 ":\n" + output());
    }
    return output();
}

std::string Process::output() const {
    std::string text;
    std::array<char, 65536> block{};
    for (;;) {
        const auto offset = static_cast<off_t>(text.size());
        const ssize_t length =
            checked(pread(output_, block.data(), block.size(), offset), "read output");
        if (length == 0) {
            return text;
        }
        text.append(block.data(), length);
    }
}

void give_to_server_user(const std::string& path) {
    const Account account = server_account();
    checked(chown(path.c_str(), account.user, account.group), "change the owner of " + path);
}

} // namespace strata::test
