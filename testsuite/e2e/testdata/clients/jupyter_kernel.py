"""Runs a cell in a Jupyter server's kernel, over the WebSocket that a browser would use."""

import json
import os
import time
import urllib.request

import websocket

address, token = os.environ["ADDRESS"], {"Authorization": "token open"}
for _ in range(600):
    try:
        kernel = json.load(urllib.request.urlopen(urllib.request.Request(address + "api/kernels", b"{}", token)))
        break
    except OSError:
        time.sleep(0.1)
channel = websocket.create_connection(f"ws{address[4:]}api/kernels/{kernel['id']}/channels", header=token)
code = "import os; print('the kernel is in job {TESSEL_JOB_ID} with {TESSEL_GPUS} GPU'.format(**os.environ))"
header = {"msg_id": "1", "msg_type": "execute_request", "session": "1", "username": "", "version": "5.3"}
channel.send(json.dumps({"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": {"code": code, "silent": False}}))
while (message := json.loads(channel.recv()))["msg_type"] != "stream":
    pass
print(message["content"]["text"])
