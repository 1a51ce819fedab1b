// Child processes that never outlive the test.
#pragma once

#include <string>
#include <vector>

namespace strata::test {

// A program and its arguments. No shell reads them.
using Command = std::vector<std::string>;

struct ProcessOptions {
    std::string input{};     // its standard input
    std::string directory{}; // its working directory
    std::string log{};       // a file to which its output is appended; if empty, a private one
    bool as_server_user = false;
};

// A running program. It gets SIGQUIT when this object, or the thread that started it, ends.
class Process {
public:
    explicit Process(const Command& command, const ProcessOptions& options = {});
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    bool running();
    void signal(int number);

    // Waits for the end, and returns the exit status as a shell would report it.
    int wait();

    // Waits for the end and returns output(), or throws it if the program failed.
    std::string finish();

    // What it has written so far to standard output and standard error.
    std::string output() const;

private:
    void reap(int flags);

    std::string program_;
    int output_ = -1;
    int pid_ = -1;
    int status_ = -1;
};

// PostgreSQL refuses to run as root, so under root the server's user is "nobody".
void give_to_server_user(const std::string& path);

} // namespace strata::test
