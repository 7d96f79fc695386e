package io.verbena.faults;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;

/** One end of one {@link EchoLoad}. For each line of input it prints its counts. Arguments: transport, device and two ports. */
final class LoadProcess {
    private LoadProcess() {}

    public static void main(String[] arguments) throws IOException {
        Context context = Context.open(Testbed.options().device(arguments[1]).build());
        int port = Integer.parseInt(arguments[2]);
        int otherPort = Integer.parseInt(arguments[3]);
        EchoLoad load = arguments[0].equals(TransportKind.STREAM.name())
                ? new StreamLoad(context, port, otherPort)
                : new MultirailLoad(context, port, otherPort);
        load.start();
        while (IO.readln() != null) System.out.println("counts " + load.exchanges + " " + load.disconnects);
    }
}
