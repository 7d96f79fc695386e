package io.verbena.etcd;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;

class CoordinatorContractTest extends ControlPlaneContract {
    private static final ContextOptions OPTIONS = ContextOptions.builder(Map.of())
            .device("udp")
            .secret(Secret.of("sesame"))
            .build();

    static final class Server {
        private Server() {}

        public static void main(String[] arguments) throws IOException {
            try (Coordinator _ = Coordinator.listen(
                    OPTIONS, new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0])))) {
                System.out.println("ready");
                System.in.read();
            }
        }
    }

    static final class Holder {
        private Holder() {}

        public static void main(String[] arguments) throws IOException {
            hold(Coordinator.at(Context.open(OPTIONS), "127.0.0.1", Integer.parseInt(arguments[0])), arguments[1]);
        }
    }

    @Override
    ChildProcess startServer() throws InterruptedException {
        ChildProcess child = ChildProcess.java(Server.class, "" + port);
        child.awaitOutput("ready");
        return child;
    }

    @Override
    Class<?> holder() {
        return Holder.class;
    }

    @Override
    ControlPlane newPlane() {
        return Coordinator.at(closeLater(Context.open(OPTIONS)), "127.0.0.1", port);
    }
}
