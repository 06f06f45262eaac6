# The example's server, and a job that sends it checked data. Not run: no cluster was at hand.
# Build the Dockerfile beside this, load the image into your cluster, and then:
#
#     kubectl apply -f contrib/container/kubernetes.yaml
#     kubectl logs --follow job/weft-client
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weft-server
spec:
  selector:
    matchLabels: {app: weft-server}
  template:
    metadata:
      labels: {app: weft-server}
    spec:
      # As process 1 the example ignores SIGTERM, and it has nothing to save.
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true}
      containers:
        - name: server
          image: weft-example:local
          ports:
            - containerPort: 13337
          readinessProbe:
            tcpSocket: {port: 13337}
---
apiVersion: v1
kind: Service
metadata:
  name: weft-server
spec:
  selector: {app: weft-server}
  ports:
    - port: 13337
---
apiVersion: batch/v1
kind: Job
metadata:
  name: weft-client
spec:
  template:
    spec:
      # Until the server is ready.
      restartPolicy: OnFailure
      securityContext: {runAsNonRoot: true}
      containers:
        - name: client
          image: weft-example:local
          args: [-a, weft-server, -c, tag, -s, "1000000", -i, "100"]
