from django.urls import re_path

from portal.tensorboard import views

_ID = "[0-9]{1,18}"
_BOARD = "tensorboard/(?P<rest>.+)?"

urlpatterns = [
    re_path(rf"^runs/(?P<pk>{_ID})/{_BOARD}\Z", views.run_board, name="run-board"),
    re_path(
        rf"^experiments/(?P<pk>{_ID})/{_BOARD}\Z", views.experiment_board, name="experiment-board"
    ),
    re_path(
        rf"^compare/(?P<ids>{_ID}(?:,{_ID})*)/{_BOARD}\Z", views.compare_board, name="compare-board"
    ),
    re_path(
        rf"^tensorboard/(?P<name>{views.SHARED_FILES})\Z", views.shared_file, name="board-file"
    ),
    # TensorBoard's stylesheet looks for its fonts at the portal's root.
    re_path(r"^(?P<name>font-roboto/[A-Za-z0-9_-]+\.woff2)\Z", views.shared_file),
]
