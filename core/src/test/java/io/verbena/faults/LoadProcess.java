package io.verbena.faults;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;

/** Runs one {@link EchoLoad}, and prints its counts for each input line. Arguments: transport, device, two ports. */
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
