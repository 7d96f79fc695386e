package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.etcd.EtcdControlPlane;
import io.verbena.etcd.EtcdOptions;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.MemoryNode;
import io.verbena.transport.Context;
import java.time.Duration;
import java.util.List;

/** A server and a client that find each other through etcd. The argument is a URL such as http://127.0.0.1:2379. */
public final class HelloEtcd {
    public static void main(String[] arguments) throws Exception {
        Deployment deployment = Deployment.builder("hello").dynamicClients().build();
        EtcdOptions options =
                EtcdOptions.builder("/verbena/hello/", List.of(arguments[0])).build();
        try (Context context = Context.open();
                EtcdControlPlane plane = EtcdControlPlane.open(options);
                MemoryNode server = MemoryNode.join(context, deployment, 0, plane);
                MemoryNode client = MemoryNode.joinAsClient(context, deployment, plane)) {
            server.region().setString(0, "Hello, RDMA");

            byte[] bytes = client.remoteMemory().read(GlobalAddress.of(0, 0), 11, Duration.ofSeconds(10));
            System.out.println(new String(bytes, UTF_8));
        }
    }
}
