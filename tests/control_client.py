"""A client of weir-dp's control socket."""


class Client:
    def __init__(self, connection):
        self.connection = connection
        self.answers = connection.makefile("rb")
        assert self.answers.readline() == b"Click::ControlSocket/1.3\r\n"

    def ask(self, command):
        self.connection.sendall(command.encode())
        while (line := self.answers.readline())[3:4] == b"-":
            pass
        return int(line[:3])

    def read(self, handler):
        assert self.ask(f"READ {handler}\r\n") == 200
        return self.answers.read(int(self.answers.readline().split()[1])).decode()

    def replace(self, config):
        return self.ask(f"WRITEDATA hotconfig {len(config)}\r\n{config}")
